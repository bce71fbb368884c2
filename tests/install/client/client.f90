! A program that knows only BLAS. Prints 2 A' B - C, then conjg(z) z, then what its own error handler was told.
program client
    implicit none
    double precision :: a(3, 2) = reshape([1, 2, 3, -4, -5, 6], [3, 2])
    double precision :: b(3, 2) = reshape([7, 9, 11, 8, 10, 12], [3, 2]), c(2, 2) = 1
    complex :: z(1, 1) = (3, 4), square(1, 1)

    call dgemm('Transposed', 'no', 2, 2, 3, 2d0, a, 3, b, 3, -1d0, c, 2)
    call cgemm('C', 'N', 1, 1, 1, (1., 0.), z, 1, z, 1, (0., 0.), square, 1)
    print *, nint(transpose(c)), nint(real(square)), nint(aimag(square))
    call dgemm('N', 'N', 2, 2, 3, 1d0, a, 1, b, 3, 0d0, c, 2)
end program

subroutine xerbla(routine, position)
    implicit none
    character(*), intent(in) :: routine
    integer, intent(in) :: position
    print *, routine, position
end subroutine
