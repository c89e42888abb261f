from paretoboard.cli.app import app

if __name__ == "__main__":
    app(prog_name="paretoboard")
