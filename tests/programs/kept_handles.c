// Keeps MPI handles beyond their epoch.
//
//     kept_handles tidy EPOCHS    frees every handle, by each route that there is
//     kept_handles leak EPOCHS    frees none, and checks that no new handle equals an old one
//     kept_handles USE EPOCHS     keeps one of each kind from epoch 0, and in the last epoch makes that use of one

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "resizing.h"

typedef struct {
    MPI_Comm comm;
    MPI_Datatype type, f90_type;
    MPI_Op op;
    MPI_Group group;
    MPI_Request persistent, send;
    MPI_Info info;
    MPI_Errhandler errhandler;
    int keyval, lazy_keyval;
    // These are collective and slow, so they are made only where they are needed.
    MPI_Win window;
    MPI_File file;
} Handles;

static int number;

static void keep_first(void* in, void* out, int* count, MPI_Datatype* type) {
    (void)type;
    memcpy(out, in, sizeof(int) * *count);
}

static void ignore_error(MPI_Comm* comm, int* code, ...) { (void)comm, (void)code; }

static Handles create(int with_window, int with_file) {
    Handles h = {.window = MPI_WIN_NULL, .file = MPI_FILE_NULL};
    MPI_Comm_dup(MPI_COMM_SELF, &h.comm);
    MPI_Type_contiguous(2, MPI_INT, &h.type);
    MPI_Type_commit(&h.type);
    MPI_Type_create_f90_integer(4, &h.f90_type);
    MPI_Op_create(keep_first, 0, &h.op);
    MPI_Comm_group(MPI_COMM_WORLD, &h.group);
    MPI_Recv_init(&number, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &h.persistent);
    MPI_Issend(&number, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &h.send);
    int received = 0;
    MPI_Recv(&received, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Info_create(&h.info);
    MPI_Comm_create_errhandler(ignore_error, &h.errhandler);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &h.keyval, NULL);
#ifdef OPEN_MPI
    // Debian's has no dynamic windows in a world of one rank.
    void* memory = NULL;
    if (with_window) MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &h.window);
#else
    // MPICH aborts in MPI_Finalize over a window that has memory.
    if (with_window) MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &h.window);
#endif
    if (with_file) MPI_File_open(MPI_COMM_WORLD, "kept", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &h.file);
    return h;
}

static void destroy(Handles* h) {
    MPI_Comm_free(&h->comm);
    MPI_Type_free(&h->type);
    MPI_Op_free(&h->op);
    MPI_Group_free(&h->group);
    MPI_Request_free(&h->persistent);
    MPI_Wait(&h->send, MPI_STATUS_IGNORE);
    MPI_Info_free(&h->info);
    MPI_Errhandler_free(&h->errhandler);
    MPI_Comm_free_keyval(&h->keyval);
    if (h->window != MPI_WIN_NULL) MPI_Win_free(&h->window);
    if (h->file != MPI_FILE_NULL) MPI_File_close(&h->file);
}

static int destroy_in_finalize(MPI_Comm comm, int keyval, void* handles, void* extra) {
    (void)comm, (void)keyval, (void)extra;
    destroy(handles);
    return MPI_SUCCESS;
}

static void complete_many_requests(void) {
    enum { pairs = 50 };
    int received[pairs];
    MPI_Request requests[2 * pairs];
    MPI_Status statuses[2 * pairs];
    for (int i = 0; i < pairs; ++i) {
        MPI_Irecv(&received[i], 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[i]);
        MPI_Isend(&number, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[pairs + i]);
    }
    int index = 0;
    MPI_Waitany(2 * pairs, requests, &index, MPI_STATUS_IGNORE);
    MPI_Waitall(2 * pairs, requests, statuses);

    MPI_Message message;
    int found = 0;
    MPI_Isend(&number, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests[0]);
    while (!found) MPI_Improbe(0, 3, MPI_COMM_SELF, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(received, 1, MPI_INT, &message, &requests[1]);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, statuses);
}

// As libsc does it.
static int lazy_keyval(void) {
    static int keyval = MPI_KEYVAL_INVALID;
    if (keyval == MPI_KEYVAL_INVALID) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    }
    return keyval;
}

static void be_tidy(void) {
    MPI_Comm_set_attr(MPI_COMM_WORLD, lazy_keyval(), NULL);

    // As libraries do it.
    static Handles cached;
    cached = create(0, 0);
    int keyval = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy_in_finalize, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &cached);
    MPI_Comm_free_keyval(&keyval);

    Handles h = create(1, 1);
    MPI_File_write_at_all(h.file, 0, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Datatype outer;
    MPI_Datatype inner;
    MPI_Type_contiguous(3, h.type, &outer);
    MPI_Type_get_contents(outer, 1, 0, 1, &keyval, NULL, &inner);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    destroy(&h);
    complete_many_requests();

    // Null and predefined handles need no freeing.
    MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, &h.comm);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &h.errhandler);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 4, &h.type);
    MPI_Type_create_f90_integer(5, &h.type);
    MPI_Bcast(&number, 1, h.type, 0, MPI_COMM_WORLD);
}

static void expect_distinct(const Handles* a, const Handles* b) {
    EXPECT(a->comm != b->comm && a->type != b->type && a->op != b->op && a->group != b->group);
    EXPECT(a->persistent != b->persistent && a->send != b->send && a->persistent != b->send &&
           a->send != b->persistent);
    EXPECT(a->info != b->info && a->errhandler != b->errhandler && a->keyval != b->keyval);
}

static void leak(void) {
    // More than MPICH has static objects for.
    enum { sets_per_epoch = 20, most_sets = 2000 };
    static Handles all[most_sets];
    static int count;
    const int old = count;
    for (; count < old + sets_per_epoch && count < most_sets; ++count) {
        all[count] = create(0, 0);
        for (int i = 0; i < old; ++i) expect_distinct(&all[i], &all[count]);
        int sum = 7;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, all[count].op, all[count].comm);
        EXPECT(sum == 7);
    }
}

static void use(const char* how, Handles* old) {
    int zero = 0;
    int one = 1;
    int answer[2] = {0};
    MPI_Aint origin = 0;
    MPI_Datatype type = MPI_INT;
    MPI_Status status;
    if (strcmp(how, "Comm_size") == 0) MPI_Comm_size(old->comm, answer);
    if (strcmp(how, "Comm_free") == 0) MPI_Comm_free(&old->comm);
    if (strcmp(how, "Type_size") == 0) MPI_Type_size(old->type, answer);
    if (strcmp(how, "Pack_size") == 0) MPI_Pack_size(1, old->f90_type, MPI_COMM_SELF, answer);
    if (strcmp(how, "Type_create_struct") == 0) MPI_Type_create_struct(1, &one, &origin, &old->type, &type);
    if (strcmp(how, "Alltoallw") == 0)
        MPI_Alltoallw(&one, &one, &zero, &type, answer, &one, &zero, &old->type, MPI_COMM_SELF);
    if (strcmp(how, "Allreduce") == 0) MPI_Allreduce(&one, answer, 1, MPI_INT, old->op, MPI_COMM_SELF);
    if (strcmp(how, "Group_size") == 0) MPI_Group_size(old->group, answer);
    if (strcmp(how, "Startall") == 0) MPI_Startall(1, &old->persistent);
    if (strcmp(how, "Wait") == 0) MPI_Wait(&old->send, &status);
    if (strcmp(how, "Info_get_nkeys") == 0) MPI_Info_get_nkeys(old->info, answer);
    if (strcmp(how, "Comm_set_errhandler") == 0) MPI_Comm_set_errhandler(MPI_COMM_SELF, old->errhandler);
    if (strcmp(how, "Comm_set_attr") == 0) MPI_Comm_set_attr(MPI_COMM_SELF, old->keyval, NULL);
    if (strcmp(how, "Comm_delete_attr") == 0) MPI_Comm_delete_attr(MPI_COMM_SELF, old->lazy_keyval);
    if (strcmp(how, "Win_fence") == 0) MPI_Win_fence(0, old->window);
    if (strcmp(how, "File_sync") == 0) MPI_File_sync(old->file);
}

int main(int argc, char** argv) {
    EXPECT(argc == 3);
    const char* mode = argv[1];
    const int last_epoch = (int)strtol(argv[2], NULL, 10);
    const int with_window = strcmp(mode, "Win_fence") == 0;
    const int with_file = strcmp(mode, "File_sync") == 0;
    Handles first;
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        if (strcmp(mode, "tidy") == 0) {
            be_tidy();
        } else if (strcmp(mode, "leak") == 0) {
            leak();
        } else if (ductile_epoch() == 0) {
            first = create(with_window, with_file);
            first.lazy_keyval = lazy_keyval();
        } else {
            // These would take the old ones' places.
            Handles fresh = create(with_window, with_file);
            if (ductile_epoch() == last_epoch && ductile_member_id() == 0) use(mode, &first);
            destroy(&fresh);
        }
        if (ductile_epoch() < last_epoch) resize_to_other_size();
    }
    if (ductile_member_id() == 0) puts("reached the end");
    return ductile_finalize();
}
