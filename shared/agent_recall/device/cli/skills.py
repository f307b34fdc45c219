import typer

skills = typer.Typer(help="Keep skills in your library.", no_args_is_help=True)
