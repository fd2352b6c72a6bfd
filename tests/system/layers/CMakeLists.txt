tenon_add_python_test(layers .)
tenon_preload_sanitizer(layers)
