tenon_add_python_test(structure .)
