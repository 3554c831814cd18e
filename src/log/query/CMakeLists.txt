target_sources(warplog PRIVATE printf.c scalar.c scalar_text.c text.c)
