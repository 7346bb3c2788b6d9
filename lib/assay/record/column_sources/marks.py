"""What the rewrites leave in sqlglot's tree: calls and names that no SQL can spell."""

from itertools import count

from sqlglot import exp

NOTE, GAP = "<note>", "<gap>"  # of a text
DESCRIBED = "<described>"  # of a text and a value
EITHER = "<either>"  # each row has one of these values, unchanged
COMPUTED = "<computed>"  # from all of these values
REST = "<rest>"  # starts the name of a column that stands for any number of unknown ones
_numbers = count()


def mark(name: str, *parts: exp.Expr | str) -> exp.Expr:
    arguments = [exp.Literal.string(part) if isinstance(part, str) else part for part in parts]
    return exp.Anonymous(this=name, expressions=arguments)


def unique(prefix: str) -> str:
    return f"{prefix}{next(_numbers)}"


def aliased(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.to_identifier(name))


def name_of(item: exp.Expr) -> str:
    """That of an item in a SELECT, if it has one. sqlglot would take `x` for that of `x::TEXT` or `'x'`."""
    return item.output_name if isinstance(item.unnest(), exp.Alias | exp.Column) else ""


def rest(reason: str) -> exp.Expr:
    return aliased(mark(GAP, reason), unique(REST))


def reasons(tree: exp.Expr) -> str:
    """Why a tree has columns that are not known."""
    rests = (alias for alias in tree.find_all(exp.Alias) if alias.alias.startswith(REST))
    return "; ".join(sorted({r.this.expressions[0].name for r in rests if r.this.name == GAP}))
