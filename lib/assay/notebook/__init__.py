"""All that touches IPython, jupysql or JupyterLab, their workarounds included."""
