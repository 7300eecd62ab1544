pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET GLOBAL pmix>=4.2)
ductile_folder(pmi ductile_base fmt::fmt PkgConfig::PMIX)
