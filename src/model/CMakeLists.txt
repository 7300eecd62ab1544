ductile_folder(model ductile_base fmt::fmt)
