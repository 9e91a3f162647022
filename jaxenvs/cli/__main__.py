from jaxenvs.cli import main

main()
