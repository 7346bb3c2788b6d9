"""UNION, INTERSECT and EXCEPT as one SELECT from their branches. sqlglot would pair all by position."""

from sqlglot import exp

from assay.record.column_sources.marks import EITHER, GAP, REST, aliased, mark, unique

SEVERAL = "an expression expands to several columns"


def is_continued(operation: exp.Expr) -> bool:
    return isinstance(operation.parent, exp.SetOperation) and operation.arg_key == "this"


def side_by_side(last: exp.SetOperation) -> exp.Select:
    chain = [last]
    while isinstance(chain[0].this, exp.SetOperation):
        chain.insert(0, chain[0].this)
    first, columns = _branch(chain[0].this)
    branches, merged = [first], [(name, [column]) for name, column in columns]
    for operation in (each for each in chain if not isinstance(each, exp.Except)):  # which only filters
        branch, columns = _branch(operation.expression)
        branches.append(branch)
        rests = [column for name, column in columns if name.startswith(REST)]
        earlier = [column for name, values in merged if name.startswith(REST) for column in values]
        if operation.args.get("by_name"):
            unmatched = dict(columns)
            for name, values in merged:
                values += [unmatched.pop(name)] if name in unmatched else rests
            merged += [(name, [column, *earlier]) for name, column in unmatched.items()]
        elif rests or earlier or len(columns) != len(merged):
            for _, values in merged:
                values += [*rests, *earlier] or [mark(GAP, SEVERAL)]
        else:
            for (_, values), (_, column) in zip(merged, columns, strict=True):
                values.append(column)
    return exp.Select(
        expressions=[aliased(mark(EITHER, *(v.copy() for v in values)), name) for name, values in merged],
        from_=exp.From(this=first),
        joins=[exp.Join(this=branch) for branch in branches[1:]],
        with_=last.args.get("with_"),
    )


def _branch(query: exp.Expr) -> tuple[exp.Expr, list[tuple[str, exp.Expr]]]:
    select, alias = query.unnest(), unique("<branch>")
    columns = [(name, exp.column(str(place), alias)) for place, name in enumerate(numbered(select))]
    return exp.Subquery(this=select, alias=exp.TableAlias(this=exp.to_identifier(alias))), [*columns]


def numbered(select: exp.Expr) -> list[str]:
    """Name each column by its place, as two may have one name. Return the names that they had."""
    names = [item.alias_or_name for item in select.expressions]
    select.set("expressions", [aliased(item.unalias(), str(n)) for n, item in enumerate(select.expressions)])
    return names
