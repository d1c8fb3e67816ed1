-- Sends random calls from a file and checks every reply. A request's id is its line in that file.
-- A line holds, separated by tabs: the tool, the first ticket expected, the rows expected, the body.
local calls, head = {}, nil
wrong, example = 0, ""

function init(args)
  for line in io.lines(args[1]) do
    local tool, ticket, rows, body = line:match("^(.-)\t(.-)\t(.-)\t(.*)$")
    calls[#calls + 1] = { tool = tool, ticket = ticket, rows = tonumber(rows), body = body }
  end
  math.randomseed(tonumber(args[2]))
  head = "POST /mcp HTTP/1.1\r\n"
  for name, value in pairs(wrk.headers) do
    head = head .. name .. ": " .. value .. "\r\n"
  end
end

function request()
  local call = calls[math.random(#calls)]
  return head .. "Mcp-Name: " .. call.tool .. "\r\nContent-Length: " .. #call.body .. "\r\n\r\n" .. call.body
end

-- Every server puts its JSON in a text block, where quotes are escaped.
local function count_tickets(body)
  local count, at = 0, 1
  while true do
    local _, last = body:find('\\"subject\\":', at, true)
    if not last then return count end
    count, at = count + 1, last
  end
end

local function is_right(status, body)
  local call = calls[tonumber(body:match('^{"jsonrpc":"2.0","id":(%d+),"result"'))]
  return status == 200 and call ~= nil
    and not body:find('"isError":true', 1, true)
    and (body:match('\\"id\\":\\"(TKT%-%d+)') or "") == call.ticket
    and count_tickets(body) == call.rows
end

function response(status, _, body)
  if not is_right(status, body or "") then
    wrong, example = wrong + 1, status .. " " .. (body or ""):sub(1, 500)
  end
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("RESULT %d %d %d %d %d %s",
    summary.requests, summary.duration, latency:percentile(99), worker:get("wrong"), lost, worker:get("example")))
end
