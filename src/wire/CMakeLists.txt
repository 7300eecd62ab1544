find_package(nlohmann_json REQUIRED)
ductile_folder(wire ductile_model nlohmann_json::nlohmann_json)
