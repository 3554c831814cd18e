target_sources(warplog PRIVATE array.c stream.c)
