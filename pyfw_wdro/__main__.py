from pyfw_wdro.cli import main

main()
