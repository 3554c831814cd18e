add_library(warplog-text STATIC number.cpp)
target_include_directories(warplog-text PUBLIC ${PROJECT_SOURCE_DIR}/src)
