from meltano_lineage.cli import main

main()
