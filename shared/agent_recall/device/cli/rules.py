import typer

rules = typer.Typer(help="Sync rules and memory files between devices.", no_args_is_help=True)
