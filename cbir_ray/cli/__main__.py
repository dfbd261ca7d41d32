from cbir_ray.cli import main

main()
