ductile_folder(base)
