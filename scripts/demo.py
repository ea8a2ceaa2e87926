"""Install the demo project, run its pipelines with Meltano, and show their lineage."""

import os

from bootstrap import BIN, CHECKOUT, announce, install, run


def meltano(*arguments: str) -> None:
    announce(" ".join(("meltano", *arguments)))
    run(BIN / "meltano", *arguments)


def main() -> None:
    # A shell set up for another project must not lend the demo its root, database or state.
    for name in list(os.environ):
        if name.startswith(("MELTANO_", "TAP_", "TARGET_", "DBT_")):
            del os.environ[name]

    install("--editable", ".", "meltano")
    meltano("install")
    meltano("run", "load-shop")
    meltano("invoke", "lineage", "--format", "table")
    meltano("invoke", "lineage", "up", "--values-only", "customer_value.contact_key")
    announce(f"For the OpenLineage events: {BIN.relative_to(CHECKOUT)}/meltano run lineage:export")


if __name__ == "__main__":
    main()
