"""Running a cell in the `shell` fixture."""


def sql(shell, cell, line=""):
    return shell.run_cell_magic("sql", line, cell)


def shown(shell, thing):
    return shell.display_formatter.format(thing)[0]
