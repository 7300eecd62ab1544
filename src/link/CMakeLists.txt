ductile_folder(link ductile_base)
