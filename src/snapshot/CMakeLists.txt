# libductile writes and reads pieces. Checksums and disks are the command's work, so only that needs zlib.
add_library(ductile_snapshot STATIC arguments.cpp piece.cpp shape.cpp stamp.cpp)
target_link_libraries(ductile_snapshot PUBLIC ductile_base)
if(DUCTILE_BUILD_COMMAND)
    find_package(ZLIB REQUIRED)
    add_library(ductile_snapshot_store STATIC files.cpp store.cpp summary.cpp)
    target_link_libraries(ductile_snapshot_store PUBLIC ductile_snapshot PRIVATE ZLIB::ZLIB)
endif()
