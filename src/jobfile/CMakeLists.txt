find_package(LibXml2 REQUIRED)
ductile_folder(jobfile ductile_model LibXml2::LibXml2)
