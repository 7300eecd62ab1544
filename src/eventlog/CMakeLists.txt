find_package(nlohmann_json REQUIRED)
find_package(LibXml2 REQUIRED)
ductile_folder(eventlog ductile_model nlohmann_json::nlohmann_json)
target_link_libraries(ductile_eventlog PRIVATE LibXml2::LibXml2)
