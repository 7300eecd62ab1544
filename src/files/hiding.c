#include "files/decoys.h"

#include <fcntl.h>
#include <stdio.h>

enum View { view_hidden = 'h', view_emptied = 'e', view_shown = 's' };

bool hides_anything(void) { return is_watching() && uses_decoys() && has_flag("/hides"); }

static void set_view(const char* path, enum View view) {
    char text[sizeof(Path) + 1];
    snprintf(text, sizeof text, "%c%s", view, path);
    set_mark(path, ".view", text);
    set_flag("/hides");
}

/// The nearest view decides, on the way up from the path.
bool is_hidden(const char* path) {
    if (!hides_anything() || has_decoy(path) || is_claimed(path)) return false;
    // These are really removed, and made by calls that this library does not see.
    struct stat status;
    if (raw_stat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return false;
    Path above;
    snprintf(above, sizeof above, "%s", path);
    for (bool is_itself = true; *above == '/'; is_itself = false) {
        ShortPath name;
        char view = 0;
        name_in_member_folder(name, above, ".view");
        if (readlink(name, &view, 1) == 1) return view == view_hidden || (view == view_emptied && !is_itself);
        *strrchr(above, '/') = '\0';
    }
    return false;
}

static void forget_view_within(const char* text, const void* folder) {
    const char* const path = text + 1;
    if (strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/') clear_mark(path, ".view");
}

void hide(const char* path) { set_view(path, view_hidden); }

void show_empty(const char* path) { set_view(path, view_emptied); }

void show(const char* path) {
    struct stat status;
    if (raw_stat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)) {
        for_each_mark(".view", forget_view_within, path);
    }
    set_view(path, view_shown);
}
