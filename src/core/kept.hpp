#pragma once

/// Lists, in the private part of a class of the coordinator, all its members but the references. They are what a
/// checkpoint keeps of it (core/keeper.hpp). Plain structs need no list. The simulator finds a member that is missing.
#define DUCTILE_KEEPS(...)           \
    friend class Keeper;             \
    template <class Visit>           \
    void visit_kept(Visit&& visit) { \
        visit(__VA_ARGS__);          \
    }
