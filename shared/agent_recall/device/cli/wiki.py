import typer

wiki = typer.Typer(help="Turn documents into linked pages, and search them.", no_args_is_help=True)
