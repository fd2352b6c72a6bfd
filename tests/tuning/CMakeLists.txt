tenon_add_c_test(tuning_files SOURCES files.c)
tenon_add_python_test(tuning .)
