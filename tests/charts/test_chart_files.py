"""A run saves each chart in a file of its own."""

from PIL import Image

from support import Shop, write_notebook

LOOP = """for title in {}:
    with chart(db, "sales", title, x="Day", y="Rows") as axes:
        axes.bar([1], [2])"""


def test_charts_of_one_name_keep_their_own_files(tmp_path):
    shop = Shop(tmp_path)
    start = "import assay\nfrom assay.charts import chart\ndb = assay.connect(out)"

    def saved(titles):
        write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", start, LOOP.format(titles))
        shop.run("--source", shop.deliver("1,tea,2"))
        return {file.name: Image.open(file).text["Title"] for file in shop.out.glob("report/charts/*")}

    assert saved(["North", "South"]) == {"sales.png": "North", "sales_2.png": "South"}
    assert saved(["South"]) == {"sales.png": "South"}
    write_notebook(shop.notebooks / "60_more.ipynb", "out = None", start, LOOP.format(["East"]))
    assert saved(["South"]) == {"sales.png": "South", "sales_2.png": "East"}
    assert saved(["North", "West"]) == {"sales.png": "North", "sales_2.png": "West", "sales_3.png": "East"}
