# The Python package: for a wheel, or laid out under the build tree's python/ for the tests.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(warplog-python MODULE native/analysis.c native/module.c native/operations.c
                                  native/read.c native/session.c native/triton.c)
target_include_directories(warplog-python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(warplog-python PRIVATE Python::Module warplog::health Threads::Threads
                                             ${CMAKE_DL_LIBS})
# The stable ABI, so that one wheel serves every Python from 3.11 on.
target_compile_definitions(warplog-python PRIVATE Py_LIMITED_API=0x030b0000)
set(package ${PROJECT_BINARY_DIR}/python/warplog)
set_target_properties(warplog-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# The device code of Triton's sites is shipped as PTX, so that its users need no CUDA compiler.
if(WARPLOG_HAS_CUDA)
  # Its bodies are pasted into other PTX, where debugging directives would name the wrong files.
  string(REGEX REPLACE "(^| )(-G|--device-debug|-lineinfo|--generate-line-info)" ""
         CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")
  add_library(warplog-triton OBJECT ${PROJECT_SOURCE_DIR}/src/triton/writers.cu)
  target_include_directories(warplog-triton PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(warplog-triton PROPERTIES CUDA_PTX_COMPILATION ON
                                                  CUDA_ARCHITECTURES 80-virtual)
  add_custom_command(OUTPUT ${package}/triton.ptx DEPENDS warplog-triton $<TARGET_OBJECTS:warplog-triton>
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:warplog-triton> ${package}/triton.ptx)
  target_sources(warplog-python PRIVATE ${package}/triton.ptx)
  if(SKBUILD)
    install(FILES ${package}/triton.ptx DESTINATION .)
  endif()
endif()

if(SKBUILD)
  install(TARGETS warplog-python DESTINATION .)
  # A wheel holds no symbolic links, and a process must not load a library's copy beside it. So
  # each library is one file, named by its SONAME, and a linker script stands for the link.
  foreach(library warplog warplog-health warplog-containers)
    set_property(TARGET ${library} PROPERTY VERSION)
    set(link "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/lib${library}.so")
    install(CODE "file(REMOVE \"${link}\")
                  file(WRITE \"${link}\" \"INPUT($<TARGET_SONAME_FILE_NAME:${library}>)\\n\")")
  endforeach()
  return()
endif()

add_dependencies(warplog-python warplog-containers logdump)
file(MAKE_DIRECTORY ${package})
# A sub-folder is linked whole, with every file in it.
file(GLOB sources CONFIGURE_DEPENDS warplog/*)
list(FILTER sources EXCLUDE REGEX "/__pycache__$")
foreach(path ${sources} ${PROJECT_SOURCE_DIR}/include)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR} ${package}/lib SYMBOLIC)
