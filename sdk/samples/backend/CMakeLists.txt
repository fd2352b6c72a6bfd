# sample.c and template/ are also what `tenon new` writes, with the new name for the word "sample".
tenon_add_plugin(sample DIRECTORY ${TENON_EXAMPLE_DIRECTORY} SOURCES sample.c)
