ductile_folder(view ductile_wire)
