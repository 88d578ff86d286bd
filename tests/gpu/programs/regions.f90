! OpenACC's constructs in Fortran. The tests find each directive by its comment.
module heat_flow
  implicit none
contains
  subroutine relax(field)
    real, intent(inout) :: field(65536)
    integer :: i
    !$acc parallel loop present(field)  ! compute
    do i = 1, 65536
      field(i) = field(i) + 1
    end do
  end subroutine
end module

program heat
  use heat_flow
  implicit none
  real :: field(65536) = 0
  integer :: step
  !$acc enter data copyin(field)  ! enter
  do step = 1, 5
    call relax(field)
  end do
  !$acc update self(field)  ! update
  !$acc exit data delete(field)  ! exit
  print '(i0)', nint(field(7))
end program
