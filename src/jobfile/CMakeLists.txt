find_package(LibXml2 REQUIRED)
ductile_folder(jobfile ductile_model LibXml2::LibXml2)
set_target_properties(ductile_jobfile PROPERTIES UNITY_BUILD_BATCH_SIZE 17)
