# The store builds on the format, and the reader on both: it writes recovered copies. The first two
# are archives, so that the library and the collector each link only what they use.
add_library(warplog-format STATIC
  format/bit_packing.c format/catalog.c format/checksum.c format/chunk.c format/chunk_sort.c
  format/codec.c format/description.c format/encoding.c format/group_columns.c format/notes.c
  format/scope_index.c format/scopes.c format/segment.c format/sites.c)
target_link_libraries(warplog-format PUBLIC warplog-base PkgConfig::WARPLOG_ZSTD m)

add_library(warplog-store STATIC store/builder.c store/keep.c store/queue.c store/store.c)
target_link_libraries(warplog-store PUBLIC warplog-format)

file(GLOB sources CONFIGURE_DEPENDS reader/*.c)
target_sources(warplog PRIVATE ${sources})
target_link_libraries(warplog PRIVATE warplog-store)
