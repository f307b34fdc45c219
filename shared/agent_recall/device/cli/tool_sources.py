import typer

gateway = typer.Typer(help="Put other MCP servers behind the gateway.", no_args_is_help=True)
