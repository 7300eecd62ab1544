"""The structs and callback types of the C headers. A `py_object` must be kept alive by whoever passes it."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
    py_object,
)

ERR_USAGE = -2
ERRORS_RETURN = 1
THIS_RANK = -1
PUT, GET, CARRY = range(3)

View = CFUNCTYPE(c_void_p, py_object, POINTER(c_size_t), POINTER(c_size_t))
Resize = CFUNCTYPE(None, py_object, c_size_t)
Detach = CFUNCTYPE(c_void_p, py_object)
Destroy = CFUNCTYPE(None, c_void_p)
Weight = CFUNCTYPE(c_double, c_void_p, c_int64)
First = CFUNCTYPE(c_int64, c_void_p, c_int, c_int)
Owner = CFUNCTYPE(c_int, c_void_p, c_void_p, c_int)
Pack = CFUNCTYPE(c_int, c_void_p, c_void_p, c_int, c_int)
Unpack = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)
Save = CFUNCTYPE(c_int, c_void_p)
Init = CFUNCTYPE(c_int, c_void_p, c_int)
Finalize = CFUNCTYPE(c_int, c_void_p)


class Container(Structure):
    _fields_ = [
        ("object", py_object),
        ("view", View),
        ("reserve", Resize),
        ("resize", Resize),
        ("detach", Detach),
        ("destroy", Destroy),
        ("is_heap", c_int),
        ("adopt", c_void_p),
    ]


class Block(Structure):
    _fields_ = [("data", c_void_p), ("first", c_int64), ("count", c_int64)]


class Split(Structure):
    _fields_ = [("weight", Weight), ("first", First), ("context", c_void_p)]


class GridShape(Structure):
    _fields_ = [
        ("dims", c_int),
        ("extent", c_int64 * 3),
        ("ghost", c_int * 3),
        ("max_ranks", c_int * 3),
        ("column_major", c_int),
    ]


class Grid(Structure):
    _fields_ = [
        ("data", c_void_p),
        ("first", c_int64 * 3),
        ("count", c_int64 * 3),
        ("ranks", c_int * 3),
        ("coords", c_int * 3),
    ]


class MatrixShape(Structure):
    _fields_ = [("extent", c_int64 * 2), ("block", c_int64 * 2), ("max_ranks", c_int * 2)]


class Matrix(Structure):
    _fields_ = [("data", c_void_p), ("count", c_int64 * 2), ("ranks", c_int * 2), ("coords", c_int * 2)]


class Packing(Structure):
    _fields_ = [("pack", Pack), ("unpack", Unpack), ("context", c_void_p)]


class Box(Structure):
    _fields_ = [
        ("dims", c_int),
        ("first", c_int64 * 8),
        ("count", c_int64 * 8),
        ("stored_first", c_int64 * 8),
        ("stored_count", c_int64 * 8),
        ("column_major", c_int),
    ]


class Numbers(Structure):
    _fields_ = [("values", POINTER(c_int64)), ("count", c_int64)]


class Array(Structure):
    _fields_ = [
        ("data", c_void_p),
        ("element_bytes", c_size_t),
        ("type", c_char_p),
        ("dims", c_int),
        ("extent", POINTER(c_int64)),
        ("stride", POINTER(c_int64)),
        ("lower", POINTER(c_int64)),
        ("column_major", c_int),
    ]


class Placement(Structure):
    _fields_ = [("first", Numbers), ("ghost", Numbers), ("split", Numbers)]


class Region(Structure):
    _fields_ = [("dims", c_int), ("lower", POINTER(c_double)), ("upper", POINTER(c_double)), ("offset", c_size_t)]


class List(Structure):
    _fields_ = [("data", c_void_p), ("count", c_int64)]


class MpiHooks(Structure):
    _fields_ = [("init", Init), ("finalize", Finalize), ("context", c_void_p)]


class Host(Structure):
    _fields_ = [("name", c_char * 256), ("cpus", c_int)]


class Event(Structure):
    _fields_ = [
        ("kind", c_int),
        ("slots", c_int),
        ("id", c_int64),
        ("seconds", c_double),
        ("text", c_char * 512),
        ("reserved", c_int64 * 8),
    ]
