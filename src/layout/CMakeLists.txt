ductile_folder(layout ductile_base)
