import gc
from typing import NoReturn


def main() -> NoReturn:
    # Imports make no garbage, and looking for it takes much of their time.
    gc.disable()
    from sparkx import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
