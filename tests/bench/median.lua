-- Gives the median, the least and the most.
return function(values)
  table.sort(values)
  return values[(#values + 1) // 2], values[1], values[#values]
end
