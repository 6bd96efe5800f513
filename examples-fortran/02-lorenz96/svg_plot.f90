!> Line plots against time, side by side, with one legend.
module svg_plot
  use lorenz96_system, only: wp
  implicit none (type, external)
  private

  public :: start_plot, add_panel, finish_plot

  integer, parameter :: width = 380, height = 240, margin = 50, top = 36
  character(*), parameter :: strokes(4) = [character(64) :: &
    'stroke="#222" stroke-width="1.5"', 'stroke="#d55e00" stroke-width="1.5"', &
    'stroke="#8fcdf2" stroke-width="4"', 'stroke="#005a9c" stroke-width="1.5" stroke-dasharray="5 4"']

contains

  subroutine start_plot(path, labels, unit)
    character(*), intent(in) :: path, labels(:)
    integer, intent(out) :: unit
    integer, parameter :: legend = top + height + 62
    integer :: i, left

    open(newunit=unit, file=path, action='write', status='replace')
    write(unit, '(*(g0))') '<svg xmlns="http://www.w3.org/2000/svg" width="', 2 * (margin + width) + margin / 2, &
      '" height="', legend + 18, '" font-family="sans-serif" font-size="13">'
    write(unit, '(a)') '<rect width="100%" height="100%" fill="white"/>'
    do i = 1, size(labels)
      left = margin + (i - 1) * 200
      write(unit, '(*(g0))') '<path d="M', left, ' ', legend, 'h24" ', trim(strokes(i)), '/>'
      call add_text(unit, left + 30, legend + 4, 'start', trim(labels(i)))
    end do
  end subroutine start_plot

  !> Each column of `curves` is a line from time 0 to `duration`, in the legend's order.
  subroutine add_panel(unit, position, title, duration, curves)
    integer, intent(in) :: unit, position, duration
    character(*), intent(in) :: title
    real(wp), intent(in) :: curves(0:, :)
    integer, parameter :: spacing = 5
    integer :: left, low, high, tick, i, line
    character(12) :: label

    left = margin + (position - 1) * (margin + width)
    low = spacing * floor(minval(curves) / spacing)
    high = spacing * ceiling(maxval(curves) / spacing)
    call add_text(unit, left, top - 14, 'start', title)
    do tick = low, high, spacing
      write(label, '(i0)') tick
      write(unit, '(*(g0))') '<path d="M', left, ' ', nint(level(real(tick, wp))), 'h', width, '" stroke="#ddd"/>'
      call add_text(unit, left - 6, nint(level(real(tick, wp))) + 4, 'end', trim(label))
    end do
    do tick = 0, 2 * duration
      write(label, '(f4.1)') tick / 2.0_wp
      call add_text(unit, left + width * tick / (2 * duration), top + height + 18, 'middle', trim(adjustl(label)))
    end do
    call add_text(unit, left + width / 2, top + height + 36, 'middle', 'model time')
    do line = 1, size(curves, 2)
      write(unit, '(3a)') '<polyline fill="none" ', trim(strokes(line)), ' points="'
      write(unit, '(10(f6.1, ",", f6.1, :, 1x))') &
        (left + width * real(i, wp) / ubound(curves, 1), level(curves(i, line)), i = 0, ubound(curves, 1))
      write(unit, '(a)') '"/>'
    end do

  contains

    real(wp) function level(value)
      real(wp), intent(in) :: value

      level = top + height * (high - value) / (high - low)
    end function level
  end subroutine add_panel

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
