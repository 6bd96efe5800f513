!> Line plots side by side, with one legend.
module svg_plot
  use, intrinsic :: iso_fortran_env, only: wp => real32
  implicit none (type, external)
  private

  public :: start_plot, add_panel, finish_plot

  integer, parameter :: width = 380, height = 240, margin = 50, top = 36
  character(*), parameter :: strokes(4) = [character(64) :: &
    'stroke="#222" stroke-width="1.5"', 'stroke="#d55e00" stroke-width="1.5"', &
    'stroke="#8fcdf2" stroke-width="4"', 'stroke="#005a9c" stroke-width="1.5" stroke-dasharray="5 4"']

contains

  !> The first label gets stroke number `first_line`, or 1.
  subroutine start_plot(path, labels, unit, first_line)
    character(*), intent(in) :: path, labels(:)
    integer, intent(out) :: unit
    integer, intent(in), optional :: first_line
    integer, parameter :: legend = top + height + 62
    integer :: i, left

    open(newunit=unit, file=path, action='write', status='replace')
    write(unit, '(*(g0))') '<svg xmlns="http://www.w3.org/2000/svg" width="', 2 * (margin + width) + margin / 2, &
      '" height="', legend + 18, '" font-family="sans-serif" font-size="13">'
    write(unit, '(a)') '<rect width="100%" height="100%" fill="white"/>'
    do i = 1, size(labels)
      left = margin + (i - 1) * 200
      write(unit, '(*(g0))') '<path d="M', left, ' ', legend, 'h24" ', stroke(i, first_line), '/>'
      call add_text(unit, left + 30, legend + 4, 'start', trim(labels(i)))
    end do
  end subroutine start_plot

  !> Each column of `curves` is a line from 0 to `duration`, in the legend's order. The axis is model time unless named.
  subroutine add_panel(unit, position, title, duration, curves, axis, first_line)
    integer, intent(in) :: unit, position, duration
    character(*), intent(in) :: title
    real(wp), intent(in) :: curves(0:, :)
    character(*), intent(in), optional :: axis
    integer, intent(in), optional :: first_line
    integer, parameter :: divisions = 4
    real(wp) :: spacing
    integer :: left, low, high, tick, i, line

    left = margin + (position - 1) * (margin + width)
    spacing = round_up((maxval(curves) - minval(curves)) / 6)
    low = floor(minval(curves) / spacing)
    high = ceiling(maxval(curves) / spacing)
    call add_text(unit, left, top - 14, 'start', title)
    do tick = low, high
      write(unit, '(*(g0))') '<path d="M', left, ' ', nint(level(tick * spacing)), 'h', width, '" stroke="#ddd"/>'
      call add_text(unit, left - 6, nint(level(tick * spacing)) + 4, 'end', label(tick * spacing))
    end do
    do tick = 0, divisions
      call add_text(unit, left + width * tick / divisions, top + height + 18, 'middle', &
        label(real(tick * duration, wp) / divisions))
    end do
    if (present(axis)) then
      call add_text(unit, left + width / 2, top + height + 36, 'middle', axis)
    else
      call add_text(unit, left + width / 2, top + height + 36, 'middle', 'model time')
    end if
    do line = 1, size(curves, 2)
      write(unit, '(3a)') '<polyline fill="none" ', stroke(line, first_line), ' points="'
      write(unit, '(10(f6.1, ",", f6.1, :, 1x))') &
        (left + width * real(i, wp) / ubound(curves, 1), level(curves(i, line)), i = 0, ubound(curves, 1))
      write(unit, '(a)') '"/>'
    end do

  contains

    real(wp) function level(value)
      real(wp), intent(in) :: value

      level = top + height * (high - value / spacing) / (high - low)
    end function level
  end subroutine add_panel

  pure function stroke(line, first_line) result(text)
    integer, intent(in) :: line
    integer, intent(in), optional :: first_line
    character(:), allocatable :: text

    text = trim(strokes(line))
    if (present(first_line)) text = trim(strokes(first_line + line - 1))
  end function stroke

  !> To 1, 2 or 5 times a power of ten.
  pure real(wp) function round_up(value)
    real(wp), intent(in) :: value
    real(wp) :: choices(4)

    choices = [1, 2, 5, 10] * 10.0_wp**floor(log10(value))
    round_up = minval(choices, mask=choices >= value)
  end function round_up

  pure function label(value) result(text)
    real(wp), intent(in) :: value
    character(:), allocatable :: text
    character(16) :: digits

    write(digits, '(f16.3)') value
    text = trim(adjustl(digits(:verify(digits, '0', back=.true.))))
    if (text(len(text):) == '.') text = text(:len(text) - 1)
  end function label

  subroutine finish_plot(unit)
    integer, intent(in) :: unit

    write(unit, '(a)') '</svg>'
    close(unit)
  end subroutine finish_plot

  subroutine add_text(unit, x, y, anchor, text)
    integer, intent(in) :: unit, x, y
    character(*), intent(in) :: anchor, text

    write(unit, '(*(g0))') '<text x="', x, '" y="', y, '" text-anchor="', anchor, '">', text, '</text>'
  end subroutine add_text
end module svg_plot
