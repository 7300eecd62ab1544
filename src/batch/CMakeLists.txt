ductile_folder(batch ductile_model)
