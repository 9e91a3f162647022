from jaxenvs._cli import main

main()
