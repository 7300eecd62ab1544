! Offers, reservations and the events that tell of them; <ductile/ductile.h> has the contracts.
module ductile_offers
    use, intrinsic :: iso_c_binding
    use ductile_c_api
    implicit none
    private

    public :: ductile_event, ductile_listen, ductile_event_fd, ductile_next_event, ductile_bid, ductile_decline
    public :: ductile_reserve, ductile_unreserve

    integer, parameter, public :: DUCTILE_OFFER = 1, DUCTILE_OFFER_WITHDRAWN = 2, DUCTILE_GRANTED = 3, &
                                  DUCTILE_REFUSED = 4, DUCTILE_RECLAIM = 5, DUCTILE_NODE_ADDED = 6, &
                                  DUCTILE_NODE_REMOVED = 7, DUCTILE_RESERVED = 8, DUCTILE_RESERVATION_FAILED = 9

    type :: ductile_event
        integer :: kind = 0, slots = 0
        integer(c_int64_t) :: id = 0
        real(c_double) :: seconds = 0
        character(511) :: text = ""
    end type

    procedure(of_nothing), bind(C, name="ductile_listen") :: c_listen
    procedure(of_nothing), bind(C, name="ductile_event_fd") :: c_event_fd

    interface
        integer(c_int) function c_reserve(slots) bind(C, name="ductile_reserve")
            import
            integer(c_int), value :: slots
        end function
        integer(c_int) function c_unreserve(reservation) bind(C, name="ductile_unreserve")
            import
            integer(c_int), value :: reservation
        end function
        integer(c_int) function c_next_event(event, timeout_s) bind(C, name="ductile_next_event")
            import
            type(c_event), intent(out) :: event
            real(c_double), value :: timeout_s
        end function
        integer(c_int) function c_bid(offer, slots, gain) bind(C, name="ductile_bid")
            import
            integer(c_int64_t), value :: offer
            integer(c_int), value :: slots
            real(c_double), value :: gain
        end function
        integer(c_int) function c_decline(offer) bind(C, name="ductile_decline")
            import
            integer(c_int64_t), value :: offer
        end function
    end interface

contains

    subroutine ductile_listen()
        call check(c_listen())
    end subroutine

    integer function ductile_event_fd()
        ductile_event_fd = checked(c_event_fd())
    end function

    logical function ductile_next_event(event, timeout_s) result(has_come)
        type(ductile_event), intent(out) :: event
        real(c_double), intent(in), optional :: timeout_s
        type(c_event) :: found
        real(c_double) :: patience
        patience = 0
        if (present(timeout_s)) patience = timeout_s
        has_come = checked(c_next_event(found, patience)) /= 0
        if (.not. has_come) return
        event = ductile_event(found%kind, found%slots, found%id, found%seconds)
        event%text = text_of(found%text)
    end function

    subroutine ductile_bid(offer, slots, gain)
        integer(c_int64_t), intent(in) :: offer
        integer, intent(in) :: slots
        real(c_double), intent(in) :: gain
        call check(c_bid(offer, slots, gain))
    end subroutine

    subroutine ductile_decline(offer)
        integer(c_int64_t), intent(in) :: offer
        call check(c_decline(offer))
    end subroutine

    integer function ductile_reserve(slots)
        integer, intent(in) :: slots
        ductile_reserve = checked(c_reserve(slots))
    end function

    subroutine ductile_unreserve(reservation)
        integer, intent(in) :: reservation
        call check(c_unreserve(reservation))
    end subroutine

end module
