tenon_add_c_test(tuning_files SOURCES files.c)
tenon_add_c_test(gpu_tuner SOURCES tuner.c simulated_gpu.c LIBRARIES tenon-gpu)
tenon_add_python_test(tuning .)
