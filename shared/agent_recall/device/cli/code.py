import typer

code = typer.Typer(help="Index code, and ask what calls what.", no_args_is_help=True)
