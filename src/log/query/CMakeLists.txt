set(sources printf.c scalar.c scalar_text.c text.c where_bind.c where_filter.c where_parse.c)
target_sources(warplog PRIVATE ${sources})
# Nothing here reads the floating-point flags, and without that duty comparisons vectorise.
set_source_files_properties(${sources} TARGET_DIRECTORY warplog
                            PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
