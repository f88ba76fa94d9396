from hostlatch.cli import main

main(prog_name="hostlatch")
