if(TARGET tenon-python)
  tenon_add_python_test(python .)
  tenon_preload_sanitizer(python)
endif()
