-- Wireshark dissector for Sluice. Its fields are those of `sluice inspect --json`; see docs/how-to/inspect.md.
local sluice = Proto("sluice", "Sluice")
sluice.prefs.check_crc = Pref.bool("Check the CRC", true, "Turn this off to load long captures faster")

local MAGIC, OLDEST_VERSION, VERSION = "SLU", 1, 2
local HEADER, TAG, CRC = 36, 16, 4
local OVERHEAD = HEADER + TAG + CRC
local HELLO, WELCOME, ACK, PING, ORDERED, BULK = 1, 2, 3, 4, 5, 6
local HANDSHAKE_SIZES, LOCATOR, HOST_NAME = { 48, 24 }, 28, 64
local RESEND, ENCRYPTED = 2, 8
local TYPES = { "hello", "welcome", "ack", "ping", "ordered", "bulk" }
local RECORD_TYPES = { "eager", "request", "grant", "credit", "bye", "access", "reply", "data", "pull", "survey" }
local RECORD_SIZES = { 20, 36, 16, 8, 4, 52, 4, 16, 12, 16 }
local HAS_PAYLOAD = { [1] = true, [6] = true, [7] = true, [8] = true, [10] = true }

local f = {
  verdict = ProtoField.string("sluice.verdict", "Verdict"),
  version = ProtoField.uint8("sluice.version", "Version"),
  type = ProtoField.string("sluice.type", "Type"),
  flags = ProtoField.uint8("sluice.flags", "Flags"),
  ack_now = ProtoField.uint8("sluice.ack_now", "Acknowledge at once", base.DEC, nil, 1),
  resend = ProtoField.uint8("sluice.resend", "Resend", base.DEC, nil, RESEND),
  saw_duplicate = ProtoField.uint8("sluice.saw_duplicate", "Saw duplicate data", base.DEC, nil, 4),
  encrypted = ProtoField.uint8("sluice.encrypted", "Encrypted", base.DEC, nil, ENCRYPTED),
  pause = ProtoField.uint8("sluice.pause", "Pause", base.DEC, nil, 16),
  marked = ProtoField.uint8("sluice.marked", "Saw ECN marks", base.DEC, nil, 32),
  timed = ProtoField.uint8("sluice.timed", "The ring wait is exact", base.DEC, nil, 64),
  no_ecn = ProtoField.uint8("sluice.no_ecn", "Asks for packets without ECN", base.DEC, nil, 128),
  length = ProtoField.uint16("sluice.length", "Length"),
  connection = ProtoField.uint32("sluice.connection", "Connection", base.HEX),
  ack = ProtoField.uint32("sluice.ack", "Acknowledges all below"),
  number = ProtoField.uint64("sluice.number", "Packet number"),
  floor_distance = ProtoField.uint16("sluice.floor_distance", "Distance to the oldest in flight"),
  ack_delay = ProtoField.uint16("sluice.ack_delay", "Ack delay, in 256 ns"),
  ring_wait = ProtoField.uint16("sluice.ring_wait", "Wait in the ring, in 256 ns"),
  sack_size = ProtoField.uint16("sluice.sack_size", "Size of the selective ack"),
  offset = ProtoField.uint32("sluice.offset", "Offset in the lane"),
  sack = ProtoField.string("sluice.sack", "Selective ack"),
  payload_size = ProtoField.uint16("sluice.payload_size", "Payload size"),
  responder = ProtoField.uint64("sluice.responder", "Responder", base.HEX),
  initiator = ProtoField.uint64("sluice.initiator", "Initiator", base.HEX),
  host = ProtoField.stringz("sluice.host", "Host"),
  reply_to = ProtoField.string("sluice.reply_to", "Reply to"),
  offered_connection = ProtoField.uint32("sluice.offered_connection", "Offered connection", base.HEX),
  max_frame = ProtoField.uint16("sluice.max_frame", "Largest frame"),
  record_type = ProtoField.string("sluice.record.type", "Record"),
  record_size = ProtoField.uint64("sluice.record.size", "Size"),
  record_tag = ProtoField.uint64("sluice.record.tag", "Message tag", base.HEX),
  record_transfer = ProtoField.uint64("sluice.record.transfer", "Transfer", base.HEX),
  tag = ProtoField.bytes("sluice.tag", "Authentication tag"),
  crc = ProtoField.uint32("sluice.crc", "CRC32C", base.HEX),
}
sluice.fields = f

local unsound = ProtoExpert.new("sluice.unsound", "A receiver drops this packet", expert.group.MALFORMED,
                                expert.severity.ERROR)
sluice.experts = { unsound }

-- Each is a field, its offset and its size.
local HEADER_FIELDS = {
  { f.version, 3, 1 }, { f.flags, 5, 1 }, { f.ack_now, 5, 1 }, { f.resend, 5, 1 }, { f.saw_duplicate, 5, 1 },
  { f.encrypted, 5, 1 }, { f.pause, 5, 1 }, { f.marked, 5, 1 }, { f.timed, 5, 1 }, { f.no_ecn, 5, 1 },
  { f.length, 6, 2 }, { f.connection, 8, 4 }, { f.ack, 12, 4 },
  { f.number, 16, 8 }, { f.floor_distance, 24, 2 }, { f.ack_delay, 26, 2 }, { f.ring_wait, 28, 2 },
  { f.sack_size, 30, 2 }, { f.offset, 32, 4 },
}
local HANDSHAKE_FIELDS = {
  [HELLO] = { { f.responder, 0, 8 }, { f.initiator, 8, 8 }, { f.offered_connection, 40, 4 }, { f.max_frame, 44, 2 } },
  [WELCOME] = { { f.offered_connection, 16, 4 }, { f.max_frame, 20, 2 } },
}
local RECORD_FIELDS = {
  { { f.record_size, 2, 2 }, { f.record_tag, 4, 8 } },
  { { f.record_tag, 4, 8 }, { f.record_size, 20, 8 }, { f.record_transfer, 28, 8 } },
  { { f.record_size, 4, 4 }, { f.record_transfer, 8, 8 } },
  { { f.record_size, 4, 4 } },
  {},
  { { f.record_size, 2, 2 } },
  { { f.record_size, 2, 2 } },
  { { f.record_size, 2, 2 }, { f.record_transfer, 8, 8 } },
  { { f.record_transfer, 4, 8 } },
  { { f.record_size, 2, 2 } },
}

local function host_name_size(payload, kind)
  return bit.band(payload(HANDSHAKE_SIZES[kind] - 2, 2):le_uint(), 4) ~= 0 and HOST_NAME or 0
end

local function add_fields(tree, range, fields)
  for _, field in ipairs(fields) do
    if field[2] + field[3] <= range:len() then tree:add_le(field[1], range(field[2], field[3])) end
  end
end

-- RFC 3720, B.4. Wireshark's bit library gives signed 32-bit results.
local crc_table = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) * 0x82f63b78) end
  crc_table[byte] = crc
end

local function crc_holds(bytes)
  local band, bxor, rshift, byte = bit.band, bit.bxor, bit.rshift, string.byte
  local crc = -1
  for i = 1, #bytes do crc = bxor(crc_table[band(bxor(crc, byte(bytes, i)), 255)], rshift(crc, 8)) end
  return crc == bit.tobit(0xb798b438)  -- what is left after any bytes and their own CRC
end

-- Whether the CRC holds once the right signature and length are put back.
local function damaged_in_preamble(rest)
  local size = rest:len()
  if not sluice.prefs.check_crc or size < OVERHEAD or size > 8972 then return false end
  local bytes = rest(0, size):bytes():raw()
  local after = bytes:sub(5, 6) .. string.char(size % 256, math.floor(size / 256)) .. bytes:sub(9)
  for version = OLDEST_VERSION, VERSION do
    if crc_holds(MAGIC .. string.char(version) .. after) then return true end
  end
  return false
end

-- Among the four of the magic and the version.
local function wrong_bytes(start)
  local wrong = (start:byte(4) < OLDEST_VERSION or start:byte(4) > VERSION) and 1 or 0
  for i = 1, #MAGIC do wrong = wrong + (start:byte(i) == MAGIC:byte(i) and 0 or 1) end
  return wrong
end

local function is_well_formed(packet)
  local kind, flags, sack = packet(4, 1):uint(), packet(5, 1):uint(), packet(30, 2):le_uint()
  local body = packet:len() - OVERHEAD
  if packet(3, 1):uint() == 1 and flags > 31 then return false end
  if sack ~= 0 and (sack > body or sack % 8 ~= 0 or sack < 16 or sack > 200) then return false end
  if kind == HELLO or kind == WELCOME then
    if body < HANDSHAKE_SIZES[kind] then return false end
    local locators = (body - HANDSHAKE_SIZES[kind] - host_name_size(packet(HEADER), kind)) / LOCATOR
    local least, most = 1, 8
    if packet(3, 1):uint() == 1 then least, most = 0, 0 end
    return flags == 0 and sack == 0 and locators % 1 == 0 and locators >= least and locators <= most
  end
  return kind == PING or (kind == ACK and body == sack) or ((kind == ORDERED or kind == BULK) and body > sack)
end

-- Gives the verdict and, if its CRC holds, the packet that starts `rest`.
local function judge(rest, is_cut)
  local length = rest:len() >= HEADER and rest(6, 2):le_uint() or math.huge
  if is_cut and length > rest:len() then return "truncated" end
  if length < OVERHEAD or length > rest:len() or wrong_bytes(rest(0, 4):bytes():raw()) > 0 then
    return damaged_in_preamble(rest) and "bad_crc" or "malformed"
  end
  local packet = rest(0, length)
  if sluice.prefs.check_crc and not crc_holds(rest(0, length):bytes():raw()) then return "bad_crc" end
  return is_well_formed(packet) and "ok" or "malformed", packet
end

local function runs_of(sack)
  local first, bits = sack(0, 8):le_uint64(), sack(8, sack:len() - 8):bytes():raw()
  local runs, start = {}, nil
  for i = 0, 8 * #bits do
    local marked = i < 8 * #bits and bit.band(bits:byte(math.floor(i / 8) + 1), bit.lshift(1, i % 8)) ~= 0
    if marked and not start then start = i end
    if start and not marked then
      runs[#runs + 1] = tostring(first + start) .. "-" .. tostring(first + i - 1)
      start = nil
    end
  end
  return table.concat(runs, " ")
end

-- Records run across packets. Wireshark dissects in order only once, so what that pass learns is kept.
local lanes, first_records
function sluice.init() lanes, first_records = {}, {} end

local function add_records(tree, packet, payload, pinfo)
  local connection, offset = packet(8, 4):le_uint(), packet(32, 4):le_uint()
  local lane = lanes[connection] or { next_record = 0, full_packet = 548 }
  local key = pinfo.number .. ":" .. packet:offset()
  local is_first_pass = not first_records[key]
  if is_first_pass then first_records[key] = (lane.next_record - offset) % 2 ^ 32 end
  local at = first_records[key]
  while at + 4 <= payload:len() do
    local kind, size = payload(at, 1):uint(), payload(at + 2, 2):le_uint()
    if not RECORD_TYPES[kind] or (HAS_PAYLOAD[kind] and size > 16384) then break end
    size = RECORD_SIZES[kind] + (HAS_PAYLOAD[kind] and size or 0)
    local record = payload(at, math.min(size, payload:len() - at))
    add_fields(tree:add(f.record_type, record, RECORD_TYPES[kind]), record, RECORD_FIELDS[kind])
    at = at + size
  end
  if not is_first_pass then return end
  -- A first transmission that is not full took all that was queued, so a record starts where it ends.
  local is_behind = (at - payload:len()) % 2 ^ 32 >= 2 ^ 31
  if is_behind and packet:len() < lane.full_packet and bit.band(packet(5, 1):uint(), RESEND) == 0 then
    at = payload:len()
  end
  lanes[connection] = { next_record = (offset + at) % 2 ^ 32, full_packet = math.max(lane.full_packet, packet:len()) }
end

local function socket_of(locator)
  local port = locator(16, 4):le_uint()
  if locator(0, 12):bytes():tohex() == "00000000000000000000FFFF" then
    return tostring(locator(12, 4):ipv4()) .. ":" .. port
  end
  return "[" .. tostring(locator(0, 16):ipv6()) .. "]:" .. port
end

--- Version 1 has one address, in the HELLO alone.
local function add_reply_to(tree, payload, kind)
  local sockets, first = {}, HANDSHAKE_SIZES[kind]
  local name = host_name_size(payload, kind)
  local last = payload:len() - name
  for at = first, last - LOCATOR, LOCATOR do sockets[#sockets + 1] = socket_of(payload(at, LOCATOR)) end
  if #sockets > 0 then
    tree:add(f.reply_to, payload(first, last - first), table.concat(sockets, " "))
  elseif kind == HELLO then
    tree:add(f.reply_to, payload(16, 8), tostring(payload(16, 4):le_ipv4()) .. ":" .. payload(20, 4):le_uint())
  end
  if name > 0 then tree:add(f.host, payload(last)) end
end

local function add_body(tree, packet, pinfo)
  local kind, sack = packet(4, 1):uint(), packet(30, 2):le_uint()
  if sack > 0 then tree:add(f.sack, packet(HEADER, sack), runs_of(packet(HEADER, sack))) end
  local payload = packet(HEADER + sack, packet:len() - OVERHEAD - sack)
  tree:add(f.payload_size, payload, payload:len())
  add_fields(tree, payload, HANDSHAKE_FIELDS[kind] or {})
  if kind == HELLO or kind == WELCOME then
    add_reply_to(tree, payload, kind)
  elseif kind == ORDERED and bit.band(packet(5, 1):uint(), ENCRYPTED) == 0 then
    add_records(tree, packet, payload, pinfo)
  end
end

-- Gives words for the Info column and, if another packet may follow, this one's length.
local function add_packet(root, rest, is_cut, pinfo)
  local verdict, packet = judge(rest, is_cut)
  local tree = root:add(sluice, packet or rest)
  tree:add(f.verdict, verdict):set_generated()
  local words = {}
  if rest:len() > 4 then
    words[1] = TYPES[rest(4, 1):uint()] or tostring(rest(4, 1):uint())
    tree:add(f.type, rest(4, 1), words[1])
  end
  add_fields(tree, rest, HEADER_FIELDS)
  if rest:len() >= HEADER then
    words[2] = "#" .. tostring(rest(16, 8):le_uint64()) .. " ack=" .. rest(12, 4):le_uint()
    if bit.band(rest(5, 1):uint(), RESEND) ~= 0 then words[3] = "[resend]" end
  end
  if verdict == "ok" then add_body(tree, packet, pinfo) else words[#words + 1] = "[" .. verdict .. "]" end
  if verdict ~= "ok" and verdict ~= "truncated" then tree:add_proto_expert_info(unsound) end
  if packet then
    tree:add(f.tag, packet(packet:len() - TAG - CRC, TAG))
    tree:add_le(f.crc, packet(packet:len() - CRC, CRC))
  end
  return table.concat(words, " "), packet and packet:len()
end

-- GSO and GRO merge packets into one datagram.
function sluice.dissector(tvb, pinfo, root)
  local at, summaries = 0, {}
  while at < tvb:len() do
    local summary, length = add_packet(root, tvb(at, tvb:len() - at), tvb:len() < tvb:reported_len(), pinfo)
    summaries[#summaries + 1] = summary
    at = length and at + length or tvb:len()
  end
  pinfo.cols.protocol = "Sluice"
  pinfo.cols.info = table.concat(summaries, ", ")
  return tvb:len()
end

-- Ranks take any free port, so packets are known by how they start. One wrong byte there may be damage.
local function try_sluice(tvb, pinfo, root)
  if tvb:len() < 4 then return false end
  local wrong = wrong_bytes(tvb:raw(0, 4))
  if wrong > 1 or (wrong == 1 and not damaged_in_preamble(tvb())) then return false end
  sluice.dissector(tvb, pinfo, root)
  return true
end
sluice:register_heuristic("udp", try_sluice)
DissectorTable.get("udp.port"):add_for_decode_as(sluice)
