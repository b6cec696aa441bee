import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.nd4j.ir.OpNamespace.ArgDescriptor;
import org.nd4j.ir.OpNamespace.ArgDescriptor.ArgType;
import org.nd4j.ir.OpNamespace.OpDescriptor;
import org.nd4j.ir.OpNamespace.OpDescriptor.OpDeclarationType;
import org.nd4j.ir.OpNamespace.OpDescriptorList;
import org.nd4j.ir.TensorNamespace.DataType;
import org.nd4j.shade.protobuf.TextFormat;

/** Reads the output of the headrace command that is its argument with ND4J's classes. */
public class DescriptorsTest {
  public static void main(String[] args) throws Exception {
    byte[] binary = output(args[0], "nd4j");
    OpDescriptorList list = OpDescriptorList.parseFrom(binary);
    String text = new String(output(args[0], "nd4j-text"), StandardCharsets.UTF_8);
    expect(true, list.equals(TextFormat.parse(text, OpDescriptorList.class)), "the text says what the binary does");
    expect(true, Arrays.equals(binary, list.toByteArray()), "ND4J writes the same bytes");

    Map<String, OpDescriptor> ops = new HashMap<>();
    for (OpDescriptor op : list.getOpListList()) {
      expect(null, ops.put(op.getName(), op), "an earlier op of this name");
      Map<ArgType, Integer> counts = new HashMap<>();
      for (ArgDescriptor arg : op.getArgDescriptorList()) {
        expect(counts.merge(arg.getArgType(), 1, Integer::sum) - 1, arg.getArgIndex(), op.getName() + "'s next index");
      }
    }

    List<ArgDescriptor> diff = ops.get("ListDiff").getArgDescriptorList();
    expect(arg("y", ArgType.INPUT_TENSOR).setArgIndex(1).build(), diff.get(1), "an input");
    expect(arg("out", ArgType.OUTPUT_TENSOR).build(), diff.get(2), "an output");
    expect(
        arg("out_idx", ArgType.DATA_TYPE).setArgOptional(true).setDataTypeValue(DataType.INT32).build(),
        diff.get(4),
        "a type with a default");
    expect(true, ops.get("ConcatV2").getArgDescriptor(0).getIsArray(), "a list is an array");
    expect(OpDeclarationType.BROADCASTABLE_BOOL_OP_IMPL, ops.get("Less").getOpDeclarationType(), "Less");
    System.out.println("ND4J read " + ops.size() + " op descriptors");
  }

  static ArgDescriptor.Builder arg(String name, ArgType type) {
    return ArgDescriptor.newBuilder().setName(name).setArgType(type);
  }

  static byte[] output(String headrace, String format) throws Exception {
    Process process =
        new ProcessBuilder(headrace, "ops", "--format", format).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    byte[] bytes = process.getInputStream().readAllBytes();
    expect(0, process.waitFor(), "the exit status");
    return bytes;
  }

  static void expect(Object wanted, Object got, String what) {
    if (!java.util.Objects.equals(wanted, got)) {
      throw new AssertionError(what + ": expected " + wanted + ", but got " + got);
    }
  }
}
