add_executable(burner burner.c)
target_link_libraries(burner PRIVATE warplog::containers m)
