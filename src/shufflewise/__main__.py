from shufflewise._cli import main

main()
