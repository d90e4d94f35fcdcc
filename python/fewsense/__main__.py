from fewsense.cli import main

main(prog_name="fewsense")
