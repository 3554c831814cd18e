# The Python package: for a wheel, or laid out under the build tree's python/ for the tests.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(warplog-python MODULE native/analysis.c native/module.c native/operations.c
                                  native/read.c native/session.c)
target_link_libraries(warplog-python PRIVATE Python::Module warplog::health Threads::Threads
                                             ${CMAKE_DL_LIBS})
# The stable ABI, so that one wheel serves every Python from 3.11 on.
target_compile_definitions(warplog-python PRIVATE Py_LIMITED_API=0x030b0000)
set(package ${PROJECT_BINARY_DIR}/python/warplog)
set_target_properties(warplog-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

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

add_dependencies(warplog-python logdump)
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
